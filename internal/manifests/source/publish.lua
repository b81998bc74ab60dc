-- Releases the lock, and stores its listing unless a later one is there.
-- KEYS: the listing, the lock. ARGV: the token, the start in microseconds or 0 after a failure, the
-- sealed listing or nothing if it is kept elsewhere, its life in ms.
if redis.pcall('GET', KEYS[2]) == ARGV[1] then
  redis.call('DEL', KEYS[2])
end
if ARGV[2] == '0' then
  return 0
end
local now = redis.call('TIME')
local stored = tonumber(redis.pcall('HGET', KEYS[1], 'at')) or 0
-- A start in the future is forged, or from a clock that has since been set back.
if stored > tonumber(ARGV[2]) and stored <= now[1] * 1000000 + now[2] then
  return 0
end
redis.call('DEL', KEYS[1])
redis.call('HSET', KEYS[1], 'at', ARGV[2])
if ARGV[3] ~= '' then
  redis.call('HSET', KEYS[1], 'body', ARGV[3])
end
redis.call('PEXPIRE', KEYS[1], ARGV[4])
return 1
