-- The steps that a $run took at one $perception. It is null if the run kept no record of its steps.
SELECT sum(CASE WHEN perception = $perception THEN count ELSE 0 END)::BIGINT AS steps
FROM transitions
WHERE run = $run
