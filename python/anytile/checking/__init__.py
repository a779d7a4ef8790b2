"""The host's part in checked mode and in strict mode. The rest is in `lib/Checking` and `lib/Transforms/Check*`."""
