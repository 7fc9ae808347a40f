#!lua
-- Drops the claims of finished batches, and decides which of a new batch may go on to Postgres, first come, first served.
--
-- KEYS[1]  the gate, a hash: `version` and `free` (a snapshot of Postgres's free counts, as JSON),
--          and one field `claim:<batch id>` for each batch in flight
-- KEYS[2]  wrong answers, a hash from each buyer to `<how many> <time of the last>`
-- ARGV[1]  version of the caller's snapshot
-- ARGV[2]  the caller's snapshot, {counter: free units}; used if the gate has none as new
-- ARGV[3]  batch id
-- ARGV[4]  how long the claims last, in ms
-- ARGV[5]  the caller's time, to note wrong answers with
-- ARGV[6]  the requests, [[owner or '', [[counter, units]], and with an answer: buyer, guess, whether it is wrong]]
--          `guess` is how many wrong answers the buyer had given when their challenge was dealt
-- ARGV[7…] ids of finished batches, whose commits the caller's snapshot includes
-- Reply    a JSON list with one verdict per request:
--            granted  the units are claimed
--            short    Postgres had too few
--            wait     only claims in flight stand in the way: of these units, or by this owner
--            spent    the buyer has given a wrong answer since
--            spoiled  this wrong answer has now been counted

local WRONG_ANSWERS_KEPT_MS = 86400000
local gate, wrong_answers = KEYS[1], KEYS[2]
local batch_field, claim_ms = 'claim:' .. ARGV[3], tonumber(ARGV[4])
local time = redis.call('TIME')
local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)

local fields, stored = redis.call('HGETALL', gate), {}
for i = 1, #fields, 2 do
  stored[fields[i]] = fields[i + 1]
end
if stored[batch_field] then -- this batch was sent twice
  return cjson.decode(stored[batch_field]).reply
end

local dropped = {}
for i = 7, #ARGV do
  dropped[#dropped + 1], stored['claim:' .. ARGV[i]] = 'claim:' .. ARGV[i], nil
end

local is_newer = not stored.version or tonumber(stored.version) < tonumber(ARGV[1])
local free = cjson.decode(is_newer and ARGV[2] or stored.free)

local claimed, busy = {}, {}
for field, value in pairs(stored) do
  if field ~= 'version' and field ~= 'free' then
    local batch = cjson.decode(value)
    if batch.until_ms <= now_ms then
      dropped[#dropped + 1] = field
    else
      for counter, units in pairs(batch.units) do
        claimed[counter] = (claimed[counter] or 0) + units
      end
      for _, owner in ipairs(batch.owners) do
        busy[owner] = true
      end
    end
  end
end

local any_wrong, spoiled = redis.call('EXISTS', wrong_answers) == 1, {}
local batch = { until_ms = now_ms + claim_ms, units = {}, owners = {} }

local function wrong_count(buyer)
  local noted = any_wrong and redis.call('HGET', wrong_answers, buyer)
  return spoiled[buyer] or tonumber(string.match(noted or '0', '%d+'))
end

local function judge(owner, wants, buyer, guess, is_wrong)
  if buyer and guess < wrong_count(buyer) then
    return 'spent'
  end
  if is_wrong then
    spoiled[buyer] = guess + 1
    return 'spoiled'
  end
  local must_wait = busy[owner]
  for _, want in ipairs(wants) do
    local left = (free[want[1]] or 0) - want[2]
    if left < 0 then
      return 'short'
    end
    must_wait = must_wait or left < (claimed[want[1]] or 0)
  end
  if must_wait then
    return 'wait'
  end
  for _, want in ipairs(wants) do
    local counter, units = want[1], want[2]
    claimed[counter] = (claimed[counter] or 0) + units
    batch.units[counter] = (batch.units[counter] or 0) + units
  end
  if owner ~= '' then
    busy[owner] = true
    batch.owners[#batch.owners + 1] = owner
  end
  return 'granted'
end

local verdicts = {}
for i, request in ipairs(cjson.decode(ARGV[6])) do
  verdicts[i] = judge(unpack(request))
end
batch.reply = cjson.encode(verdicts)

-- Nothing is written above this line, because a script that fails keeps its earlier writes.
if is_newer then
  redis.call('HSET', gate, 'version', ARGV[1], 'free', ARGV[2])
end
for _, field in ipairs(dropped) do
  redis.call('HDEL', gate, field)
end
if next(batch.units) then
  redis.call('HSET', gate, batch_field, cjson.encode(batch))
end
if is_newer or next(batch.units) then
  -- A gate that grants nothing soon lapses, so even a snapshot that is wrong cannot strand stock.
  redis.call('PEXPIRE', gate, 2 * claim_ms)
end
for buyer, count in pairs(spoiled) do
  redis.call('HSET', wrong_answers, buyer, count .. ' ' .. ARGV[5])
  redis.call('PEXPIRE', wrong_answers, WRONG_ANSWERS_KEPT_MS)
end
return batch.reply
