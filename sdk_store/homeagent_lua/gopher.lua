-- Give Lua 5.1's library the answers of gopher-lua 1.1.2, which is what the kernel runs.
local python = ...
local error, pcall, select, type, unpack = error, pcall, select, type, unpack
local find, gmatch, gsub = string.find, string.gmatch, string.gsub
local match, sub = string.match, string.sub
local getinfo, sethook, plain_text = debug.getinfo, debug.sethook, tostring

local MAX_DEPTH, MAX_VALUES = 256, 5000
-- Each tail call leaves a level behind, though no frame, so the search needs an end.
local MAX_LEVELS = 2000

local function text(value)
  if type(value) ~= "number" then return value end
  local is_small = value % 1 == 0 and value > 0 and value < 1e14
  return is_small and plain_text(value) or python.number_text(value)
end

local function refuse(why) error("in the kernel's Lua, " .. why) end

local function finish(name, ok, ...)
  if ok then return ... end
  local own = type((...)) == "string" and match((...), "^gopher:%d+: (.*)")
  if not own then error((...), 0) end
  error((gsub(own, "'real'", "'" .. name .. "'")), 3)
end

local replaced = {}

-- `body` gets the real function first. Its errors are put down to the plugin's line.
local function replace(library, name, body)
  local real = library[name]
  replaced[name] = true
  library[name] = function(...) return finish(name, pcall(body, real, ...)) end
end

local function numbers(first, second)
  if type(first) == "string" or type(second) == "string" then
    refuse("a string will not do as a whole number; use tonumber")
  end
end

local function room_for(count)
  if count > MAX_VALUES then refuse("the registry overflows with so many values; work in parts") end
end

local function pattern(given)
  if type(given) ~= "string" or not find(given, "[%%()[]") then return given end
  return python.pattern(given) or refuse("a pattern's brackets must pair up; write ( as %(")
end

replace(_G, "tostring", function(real, ...)
  return type((...)) == "number" and text(...) or real(...)
end)

replace(_G, "tonumber", function(real, ...)
  local value, base = ...
  if type(value) == "string" then return python.to_number(value, base) end
  return type(value) == "number" and value or real(...)
end)

replace(_G, "unpack", function(real, list, first, last)
  numbers(first, last)
  if type(list) == "table" then room_for((last or #list) - (first or 1)) end
  return real(list, first, last)
end)

replace(_G, "rawset", function(real, ...) real(...) end)
replace(_G, "collectgarbage", function(real) real() end)

replace(_G, "loadstring", function(real, source, name)
  local chunk, problem = real(source, name)
  if not chunk then return nil, problem end
  return real(python.rewrite(text(source), replaced), name or source)
end)

-- Code from any other place is rewritten too.
local compile, open = loadstring, io.open

replace(_G, "load", function(_, read, name)
  local source = ""
  repeat
    local part = read() or ""
    source = source .. part
  until part == ""
  return compile(source, name)
end)

local function compile_file(path)
  local file, problem = open(path, "rb")
  if not file then return nil, problem end
  local source = file:read("*a")
  file:close()
  return compile(gsub(source, "^#[^\n]*", ""), "@" .. path)
end

loadfile = compile_file
function dofile(path) return assert(compile_file(path))() end

replace(string, "byte", function(real, subject, ...)
  numbers(...)
  local first, last = ...
  if select("#", ...) ~= 1 then last = last or -1 end
  if last then room_for(#sub(subject, first or 1, last)) end
  return real(subject, first, last)
end)

for _, name in ipairs { "char", "rep", "sub" } do
  replace(string, name, function(real, subject, ...)
    numbers(...)
    if name == "char" then numbers(subject) else subject = text(subject) end
    return real(subject, ...)
  end)
end

for _, name in ipairs { "lower", "upper" } do
  replace(string, name, function(real, subject)
    local changed = real(text(subject))
    return find(changed, "[\128-\255]") and python.change_case(changed, name) or changed
  end)
end

replace(string, "find", function(real, subject, wanted, start, is_plain)
  numbers(start)
  if wanted == "" then return 1, 0 end
  if start and type(subject) == "string" and start > #subject + 1 then
    if is_plain then refuse("a plain search cannot start past the end") end
    return nil
  end
  return real(text(subject), is_plain and wanted or pattern(wanted), start, is_plain)
end)

local function unless_nil(...) if ... ~= nil then return ... end end

-- A failed match gives no value at all, so that `tonumber(s:match(...))` raises.
replace(string, "match", function(real, subject, wanted, start)
  numbers(start)
  return unless_nil(real(text(subject), pattern(wanted), start))
end)

replace(string, "gmatch", function(real, subject, wanted)
  local step, state = real(text(subject), pattern(wanted)), {}
  if sub(wanted, 1, 1) == "^" then
    local found = { match(subject, pattern(wanted)) }
    step = function() local first = found; found = {}; return unpack(first) end
  end
  return function(given)
    if given ~= state then error("in the kernel's Lua, gmatch works only in a for loop", 2) end
    return step()
  end, state
end)

replace(string, "gsub", function(real, subject, wanted, new, limit)
  numbers(limit)
  local kind, given = type(new), new
  if kind == "number" then refuse("a replacement cannot be a number; use tostring") end
  if limit == 0 then refuse("a limit of 0 is not kept to") end
  if kind == "string" then
    new = gsub(given, "%%([%d%%]?)", { [""] = "%%" })
  elseif kind == "function" then
    new = function(...) return text((given(...))) end
  elseif kind == "table" then
    new = function(key) return text(given[key]) end
  end
  return real(text(subject), pattern(wanted), new, limit)
end)

local DIRECTIVE = "(%%[-+ #%d.]*)(.)"

replace(string, "format", function(real, template, ...)
  local values, used = { ... }, 0
  for _, letter in gmatch(template, DIRECTIVE) do
    if letter ~= "%" then used = used + 1 end
    local value = values[used]
    if letter == "s" and (not value or value == true) then values[used] = plain_text(value) end
  end
  real(template, unpack(values, 1, select("#", ...)))
  used = 0
  local filled = gsub(template, DIRECTIVE, function(flags, letter)
    if letter == "%" then return "%" end
    used = used + 1
    local value = values[used]
    if letter == "s" and flags == "%" then return text(value) end
    local own, problem = python.format_one(flags, letter, value)
    return problem and refuse(problem) or own or real(flags .. letter, value)
  end)
  if select("#", ...) > used and find(template, "%%%%") then
    refuse("a spare value spoils a text with %%")
  end
  return filled
end)

replace(table, "concat", function(real, list, separator, first, last)
  numbers(first, last)
  if type(separator) == "number" then refuse("the separator must be a string") end
  if type(list) ~= "table" then return real(list) end
  local texts, count = {}, #list
  if last and count > 0 then first, last = math.min(first or 1, count), math.min(last, count) end
  first, last = first or 1, last or count
  room_for(2 * (last - first))
  for index = first, last do texts[index] = text(rawget(list, index)) end
  return real(texts, separator, first, last)
end)

replace(table, "insert", function(real, list, ...)
  if select("#", ...) > 1 then numbers((...)) end
  return real(list, ...)
end)

replace(table, "remove", function(real, list, ...)
  if select("#", ...) == 0 then return (real(list)) end
  if type((...)) ~= "number" then refuse("the position must be a number") end
  return (real(list, ... > 0 and ... or nil))
end)

replace(table, "sort", function(real, list, ...)
  if select("#", ...) > 0 and ... == nil then refuse("the order cannot be nil; leave it out") end
  if type(list) ~= "table" or #list > 12 then return real(list, ...) end
  -- Go sorts so few by insertion, which keeps equal items in their order.
  local is_before = ... or function(first, second) return first < second end
  for last = 2, #list do
    for index = last, 2, -1 do
      if not is_before(list[index], list[index - 1]) then break end
      list[index], list[index - 1] = list[index - 1], list[index]
    end
  end
end)

replace(math, "random", function(real, ...)
  numbers(...)
  return real(...)
end)

local OTHER_DATES = { a = "mon", c = "%d %b %y %H:%M %Z", x = "%H/%M/%S" }

replace(os, "date", function(real, ...)
  local template, moment = ...
  numbers(moment)
  if select("#", ...) > 0 and select(-1, ...) == nil then refuse("leave a nil argument out") end
  template = template or "%c"
  if find(template, "^!?%*t") then
    local fields = real(template, moment)
    fields.yday, fields.isdst = 0, false
    return fields
  end
  template = gsub(template, "%%(.)", function(letter)
    if find(letter, "[AbBdFHImMpPSwXyYzZ%%]") then return end
    python.warn("the kernel's os.date gets %" .. letter .. " wrong, and so does this one")
    return OTHER_DATES[letter] or "%%" .. letter
  end)
  return real(sub(template, 1, 1) == "!" and gsub(template, "%%Z", "UTC") or template, moment)
end)

for _, library in ipairs { io, getmetatable(io.stdout).__index } do
  replace(library, "write", function(real, ...)
    local values, count = { ... }, select("#", ...)
    for index = 1, count do values[index] = text(values[index]) end
    return real(unpack(values, 1, count))
  end)
end

replace(os, "execute", function(real, command) return real(command) == 0 and 0 or 1 end)

-- The stack is counted only when enough calls have been made to fill it.
local spare = 0
local function watch_depth()
  spare = spare - 1
  if spare >= 0 then return end
  spare = MAX_DEPTH
  for level = 2, MAX_LEVELS do
    local frame = getinfo(level, "S")
    if not frame then break end
    if frame.what ~= "tail" then spare = spare - 1 end
  end
  if spare < 0 then error("stack overflow: the kernel's Lua has room for 256 calls", 3) end
end

for _, name in ipairs { "create", "wrap" } do
  replace(coroutine, name, function(real, body)
    if type(body) ~= "function" then return real(body) end
    return real(function(...)
      sethook(watch_depth, "c")
      return body(...)
    end)
  end)
end

function os.clock() return python.elapsed() end
string.gfind, math.huge = string.gmatch, 1.7976931348623157e308
function math.mod(a, b) return a % b end
gcinfo, string.dump, table.foreach, table.foreachi, table.setn = nil
debug.debug, debug.gethook, debug.getregistry, debug.sethook = nil
sethook(watch_depth, "c")

-- Rewritten code reaches these through any string, whatever its environment.
local hidden = {}
setmetatable(string, { __index = hidden })
-- A number stays one, for `__concat`, unless `..` would spell it differently.
function hidden._text(value)
  if type(value) ~= "number" then return value end
  local spelt = text(value)
  return spelt == plain_text(value) and value or spelt
end
function hidden._pass(...) return ... end
function hidden._bound(value)
  if type(value) == "string" then error("in the kernel's Lua, a string cannot bound a loop", 2) end
  return value
end
