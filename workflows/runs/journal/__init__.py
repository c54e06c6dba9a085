"""What a run needs in order to go on from one of its steps: typed events, state, replies and side effects."""
