"""Reading graphs and logs without running them: drawings, replay, statistics, exports. Pure."""
