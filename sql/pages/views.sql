-- The store's views, each with its columns in order.
SELECT view_name AS name, list(column_name ORDER BY column_index) AS columns
FROM duckdb_views() AS v JOIN duckdb_columns() ON table_oid = view_oid
WHERE NOT v.internal
GROUP BY view_name
ORDER BY view_name
