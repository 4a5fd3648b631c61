"""What nodes say to one another, how it is encoded, and how it is authenticated."""
