"""What each PTX instruction means. Start at `dispatch`."""
