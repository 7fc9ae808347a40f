#!lua
-- Reads buyers' counts of wrong answers in one sale, and adds the new ones. A challenge carries the count that its
-- buyer had when it was issued, so raising the count invalidates all of their challenges. The script is idempotent.
--
-- KEYS[1]  a hash from each buyer to `<how many> <time of the last>`
-- ARGV[1]  the caller's time, in ms
-- ARGV[2]  [[buyer, and for a wrong answer: the count in its challenge]]
-- Reply    for each entry, what the hash held just before it, or '' for nothing

local KEPT_MS = 86400000
local replies = {}
for i, entry in ipairs(cjson.decode(ARGV[2])) do
  local buyer, count_when_issued = entry[1], entry[2]
  replies[i] = redis.call('HGET', KEYS[1], buyer) or ''
  if count_when_issued and count_when_issued >= (tonumber(string.match(replies[i], '%d+')) or 0) then
    redis.call('HSET', KEYS[1], buyer, (count_when_issued + 1) .. ' ' .. ARGV[1])
    redis.call('PEXPIRE', KEYS[1], KEPT_MS)
  end
end
return replies
