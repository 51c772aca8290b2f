"""What every layer uses: arrays, messages, limits and threads."""
