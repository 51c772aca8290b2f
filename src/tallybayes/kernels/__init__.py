"""Compiled loops. They check no bounds: their callers validate what goes in."""
