"""The test rig: real servers on loopback, and the means to fill a cluster. Only `plugin` needs pytest."""
