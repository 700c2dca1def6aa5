"""Reading a reply as it arrives: its reasoning, its hint, and the text left to show. Pure."""
