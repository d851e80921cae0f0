"""Recording resizes and booking their savings, in the transaction that stores the advice, and adding them up."""
