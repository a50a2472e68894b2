-- Each symbol that each attribute had in the steps of a $run.
SELECT DISTINCT unnest(range(len(perception))) AS attribute, unnest(perception) AS symbol
FROM transitions
WHERE run = $run
