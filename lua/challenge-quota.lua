#!lua
-- Counts the puzzles of one kind that buyers get in one sale. A buyer who must still wait is not counted.
--
-- KEYS[1]  a hash from each buyer to `<how many> <time of the last>`
-- KEYS[2]  this batch's reply, which is kept for a while in case the batch is sent twice
-- ARGV[1]  the caller's time, in ms
-- ARGV[2]  how long after a buyer's last puzzle their count starts again, in ms
-- ARGV[3]  [the wait in ms after one puzzle, after two, ...]; the last holds for any more
-- ARGV[4]  [buyer], at most a few thousand
-- ARGV[5]  [for each buyer, 1 to count a puzzle or -1 to take one back]
-- Reply    a JSON list: for each entry, what the hash held just before it, or '' for nothing

local REPLY_KEPT_MS = 10000
local earlier_reply = redis.call('GET', KEYS[2])
if earlier_reply then
  return earlier_reply
end

local now_ms, kept_ms = tonumber(ARGV[1]), tonumber(ARGV[2])
local waits_ms, buyers, changes = cjson.decode(ARGV[3]), cjson.decode(ARGV[4]), cjson.decode(ARGV[5])
local stored = redis.call('HMGET', KEYS[1], unpack(buyers))
local first_puzzle = '1 ' .. ARGV[1]

local function changed(before, change)
  local count, last_at = string.match(before, '(%d+) (%d+)')
  if not count or count == '0' or now_ms - last_at >= kept_ms then
    return change > 0 and first_puzzle
  elseif change < 0 then
    return (count - 1) .. ' ' .. last_at
  end
  local wait_ms = waits_ms[math.min(count, #waits_ms)]
  return (wait_ms == 0 or now_ms >= last_at + wait_ms) and (count + 1) .. ' ' .. ARGV[1]
end

local replies, latest, writes = {}, {}, {}
for i, buyer in ipairs(buyers) do
  replies[i] = latest[buyer] or stored[i] or ''
  local after = changed(replies[i], changes[i])
  if after then
    latest[buyer] = after
    writes[#writes + 1] = buyer
    writes[#writes + 1] = after
  end
end

local reply = cjson.encode(replies)
if #writes > 0 then
  redis.call('HSET', KEYS[1], unpack(writes))
  redis.call('PEXPIRE', KEYS[1], kept_ms)
  redis.call('SET', KEYS[2], reply, 'PX', REPLY_KEPT_MS)
end
return reply
