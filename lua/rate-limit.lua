#!lua
-- Counts calls in a sliding window, and reserves a slot for each one that fits.
--
-- KEYS     one log per call: a string of entries, oldest first, each a time and a call id
-- ARGV[1]  window, in ms
-- ARGV[2]  calls allowed in the window
-- ARGV[3]  the batch's id, 8 characters; with the call's place in the batch it makes the call id
-- Reply    per call, how many calls came before it in the window; if those fill the window, the
--          wait in ms until one leaves it, as a negative number

local TIME_WIDTH, ENTRY_WIDTH = 13, 24
local window_ms, allowed, batch_id = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3]
local time = redis.call('TIME')
local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)
local stamp = string.format('%013d', now_ms)

local function time_at(log, start)
  return tonumber(string.sub(log, start, start + TIME_WIDTH - 1))
end

local reply = {}
for place, key in ipairs(KEYS) do
  local log = redis.call('GET', key) or ''
  local start = 1
  while start < #log and time_at(log, start) + window_ms <= now_ms do
    start = start + ENTRY_WIDTH
  end
  log = string.sub(log, start)

  local call_id = batch_id .. string.format('%03x', place)
  local counted_at = string.find(log, call_id, 1, true)
  local earlier = #log / ENTRY_WIDTH
  if counted_at then -- this batch was sent twice
    reply[place] = math.floor(counted_at / ENTRY_WIDTH)
  elseif earlier >= allowed then
    reply[place] = now_ms - time_at(log, 1) - window_ms
  else
    redis.call('SET', key, log .. stamp .. call_id, 'PX', window_ms)
    reply[place] = earlier
  end
end
return reply
