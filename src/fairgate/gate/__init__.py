"""The policy, and the pure decision on evidence."""
