"""What every layer uses: text, token counts, input limits, logging and background chores."""
