"""Array mathematics that the learners share. Nothing here knows of columns or tasks."""
