"""What a run leaves behind and shows: its folder, checkpoints, records and their views."""
