"""Recommendation through friends, after Walter, Battiston and Schweitzer (2006).

A query spreads over declared links (`search`), the asker picks one response (`choice`), and its
verdict on the item changes its trust in the friend who brought it (`trust`). Over HTTP a `ticket`
carries the choice to that verdict. The server and the simulator both run this code.
"""
