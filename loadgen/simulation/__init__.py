"""The agent model of Walter, Battiston and Schweitzer, run in memory on `node.friends`."""
