"""From a report and its project to what the templates show. Nothing here knows of requests or the database."""
