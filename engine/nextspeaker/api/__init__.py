"""What programs call: Engine, its table of operations, and what a host builds on."""
