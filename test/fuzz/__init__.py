"""The random-program tester. See docs/testing.md."""
