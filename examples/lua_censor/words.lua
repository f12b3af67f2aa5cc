local words = {}

function words.split(text)
  local list = {}
  for word in text:gmatch("[^,]+") do
    list[#list + 1] = word
  end
  return list
end

function words.mask(text, list)
  for _, word in ipairs(list) do
    -- Escaped, so that a word is never read as a pattern.
    text = text:gsub(word:gsub("%p", "%%%0"), "***")
  end
  return text
end

return words
