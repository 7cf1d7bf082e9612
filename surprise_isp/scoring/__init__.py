"""The prediction rules, on inner ids. Every estimate, single or batched, comes from here."""
