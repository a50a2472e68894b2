-- The runs that a write of the runs with these $uuids and $names would add to, or would clash with.
FROM run
WHERE uuid IN (SELECT unnest($uuids::VARCHAR[])) OR name IN (SELECT unnest($names::VARCHAR[]))
