"""The `blend` model: its mathematics, and how owners and homes learn it together."""
