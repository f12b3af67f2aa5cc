local words = require("words")

local plugin = {}

local function banned()
  return tostring(sdk.get_setting("words") or "")
end

local function ban(args)
  assert(type(args.word) == "string", "word must be a string")
  local list = words.split(banned() .. "," .. args.word)
  sdk.set_setting("words", table.concat(list, ","))
  return { content = "Masked from now on: " .. table.concat(list, ", ") }
end

function plugin.start(sdk)
  sdk.settings.register_def({
    key = "words",
    type = "string",
    default = "",
    display_name = "Masked words",
    description = "Separated by commas.",
    category = "censor",
  })

  sdk.register_tool("censor_ban", {
    description = "Mask a word in all later replies.",
    parameters = {
      type = "object",
      properties = { word = { type = "string" } },
      required = { "word" },
    },
  }, ban)

  sdk.register_stage("before_output", function(ctx)
    ctx.final_text = words.mask(ctx.final_text, words.split(banned()))
  end)
end

return plugin
