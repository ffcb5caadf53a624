"""The kinds of `NestTransform`, one to a file."""
