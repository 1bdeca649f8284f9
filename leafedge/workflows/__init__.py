"""What spans layers."""
