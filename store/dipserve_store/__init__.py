"""Everything that is kept: tables, the job lifecycle, uploads, the broker and file formats."""
