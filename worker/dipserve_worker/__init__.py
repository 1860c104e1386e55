"""The Celery worker: claims a job, drives its solver and keeps its lease."""
