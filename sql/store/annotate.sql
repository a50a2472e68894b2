-- Give the $runs the tags in $add, and take away those in $remove.
-- A null $note keeps theirs, and an empty one removes it.
UPDATE run
SET
    note = nullif(coalesce($note, note), ''),
    tags = list_sort([tag FOR tag IN list_distinct(tags || $add::VARCHAR[]) IF tag NOT IN $remove::VARCHAR[]])
WHERE run_id IN (SELECT unnest($runs::INTEGER[]))
