"""Who acts and who learns. A mode turns shared state into jobs for the supervisor."""
