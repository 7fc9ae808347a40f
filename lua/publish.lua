#!lua flags=allow-oom
-- Publishes a message. In a cluster, a plain PUBLISH goes to any node, so messages could arrive out of order.
--
-- KEYS[1]  not read or written; it only selects the node
-- ARGV[1]  channel
-- ARGV[2]  message
-- Reply    how many listeners that node has

return redis.call('PUBLISH', ARGV[1], ARGV[2])
