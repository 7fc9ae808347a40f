#!lua
-- Drops the claims of finished batches, and decides in order which requests of a new batch may go on to Postgres.
--
-- KEYS[1]  the gate, a hash: `version` and `free` (a snapshot of Postgres's free counts, as JSON),
--          and one field `claim:<batch id>` for each batch in flight
-- ARGV[1]  this batch's field
-- ARGV[2]  version of the caller's snapshot
-- ARGV[3]  the caller's snapshot, {counter: free units}; used if it is newer than the gate's
-- ARGV[4]  how long the claims last, in ms
-- ARGV[5]  the requests, [[owner or '', [[counter, units]]]]
-- ARGV[6…] the fields of finished batches, whose commits the caller's snapshot includes
-- Reply    a JSON list with one verdict per request:
--            granted  the units are claimed
--            short    Postgres had too few
--            wait     only claims in flight block it: claims on these units, or by this owner

local gate, batch_field, version, snapshot, claim_ms = KEYS[1], ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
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
for i = 6, #ARGV do
  dropped[#dropped + 1], stored[ARGV[i]] = ARGV[i], nil
end

local is_newer = not stored.version or tonumber(stored.version) < tonumber(version)
local free = cjson.decode(is_newer and snapshot or stored.free)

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

local batch = { until_ms = now_ms + claim_ms, units = {}, owners = {} }

local function decide(owner, wants)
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
for i, request in ipairs(cjson.decode(ARGV[5])) do
  verdicts[i] = decide(unpack(request))
end
batch.reply = cjson.encode(verdicts)

-- Nothing is written above this line, because a script that fails keeps its earlier writes.
if is_newer then
  redis.call('HSET', gate, 'version', version, 'free', snapshot)
end
for _, field in ipairs(dropped) do
  redis.call('HDEL', gate, field)
end
if next(batch.units) then
  redis.call('HSET', gate, batch_field, cjson.encode(batch))
end
if is_newer or next(batch.units) then
  -- A gate that grants nothing soon expires, so even a wrong snapshot cannot keep stock from being sold.
  redis.call('PEXPIRE', gate, 2 * claim_ms)
end
return batch.reply
