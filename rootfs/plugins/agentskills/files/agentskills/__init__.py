"""Viewing, editing and searching files through a numbered window. Lines count from 1."""

from .editing import create_file, edit_file
from .searching import find_file, search_dir, search_file
from .viewing import goto_line, open_file, scroll_down, scroll_up

__all__ = ["open_file", "goto_line", "scroll_down", "scroll_up", "create_file", "edit_file",
           "search_dir", "search_file", "find_file"]
