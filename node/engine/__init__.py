"""One node's derived state and the protocols that keep it up to date, with no I/O.

A protocol is a generator (`steps.Steps`): it yields a request for each node that it needs, itself
included, and is sent the replies. The server moves those over HTTP, and the in-memory cluster hands
them over directly. Only one generator runs at a time, but any other may run at each yield, so keys
are held across a yield and slots are not, unless a module says otherwise.
"""
