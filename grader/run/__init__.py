"""Running untrusted code in a process of its own, and getting plain data back."""
