// The runtime says what is wrong with a setting in English. A phrase that is not here stays so.
const PROBLEMS = [
  [/ \(its value is from (.+)\)$/, "（当前值来自 $1）"],
  [/^is required/, "此项必填"],
  [/^must be at least /, "不能小于 "],
  [/^must be at most /, "不能大于 "],
  [/^must be more than /, "必须大于 "],
  [/^must be less than /, "必须小于 "],
  [/^is refused by the plugin: /, "插件不接受此值："],
  [/^must be one of /, "只能是以下之一："],
  [/^must be a whole number/, "必须是整数"],
  [/^must be a number/, "必须是数字"],
  [/^must be a duration such as 90s or 1h30m/, "必须是时长，如 90s 或 1h30m"],
  [/^must be (a )?JSON( object)?/, "必须是有效的 JSON"],
  [/^is not one that the plugin declares/, "插件没有声明这一项"],
  [/^comes from (\S+), so remove it there/, "此值来自 $1，请在该文件中删除"],
];

function translateProblem(text) {
  return PROBLEMS.reduce((said, [phrase, inChinese]) => said.replace(phrase, inChinese), text);
}

export const en = {
  // Forms
  required: "required",
  notSet: "(not set)",
  notJson: "This is not valid JSON.",
  kinds: { int: "A whole number", float: "A number", list: "One on each line", json: "JSON" },

  // Tools
  builtIn: "Built in",
  run: "Run",
  noArguments: "This tool takes no arguments.",
  noTools: "No plugin offers a tool",
  noSuchTool: (name) => `There is no tool ${name}`,
  noToolsHint: "A running plugin's tools appear here, each with a form to try it.",

  // Settings
  settings: "Settings",
  otherSettings: "Other",
  noSettings: "This plugin declares no settings",
  noSettingsHint: "If its documentation names a key, add it below.",
  save: "Save",
  saveHint: "Saving restarts the plugin.",
  saved: "Saved",
  savedButNotRunning: "Saved, but the plugin is not running",
  notSaved: "Nothing was saved",
  nothingChanged: "Nothing has changed",
  reset: "Reset",
  comesFrom: (origin) => `From ${origin}`,
  between: (min, max) => `${min} to ${max}`,
  atLeast: (min) => `At least ${min}`,
  atMost: (max) => `At most ${max}`,
  secretIsSet: "Set. Type to replace it",
  addSetting: "Add a setting",
  newKey: "Key",
  newKeyHint: "Dots lead into a section, as in weather.city.",
  newValue: "Value",
  newValueHint: "Text, a number or JSON.",
  newType: "Type",
  newTypeHint: "If not set, a key keeps the type that it has.",
  isSecret: "Secret",
  isSecretHint: "Never shown again, and masked in logs.",
  problem: (text) => text[0].toUpperCase() + text.slice(1),
};

/** @type {typeof en} */
export const zh = {
  // Forms
  required: "必填",
  notSet: "（未设置）",
  notJson: "这不是有效的 JSON。",
  kinds: { int: "整数", float: "数字", list: "每行一项", json: "JSON" },

  // Tools
  builtIn: "内置",
  run: "运行",
  noArguments: "这个工具不需要参数。",
  noTools: "还没有插件提供工具",
  noSuchTool: (name) => `没有名为 ${name} 的工具`,
  noToolsHint: "运行中的插件的工具会列在这里，可以直接填表试用。",

  // Settings
  settings: "设置",
  otherSettings: "其他",
  noSettings: "这个插件没有声明设置项",
  noSettingsHint: "如果它的文档提到了某个配置项，可以在下面添加。",
  save: "保存",
  saveHint: "保存后插件会重启。",
  saved: "已保存",
  savedButNotRunning: "已保存，但插件没有运行",
  notSaved: "未能保存",
  nothingChanged: "没有改动",
  reset: "恢复默认",
  comesFrom: (origin) => `来自 ${origin}`,
  between: (min, max) => `${min} 至 ${max}`,
  atLeast: (min) => `不小于 ${min}`,
  atMost: (max) => `不大于 ${max}`,
  secretIsSet: "已设置，输入新值可替换",
  addSetting: "添加设置项",
  newKey: "键",
  newKeyHint: "用点号表示层级，如 weather.city。",
  newValue: "值",
  newValueHint: "文本、数字或 JSON。",
  newType: "类型",
  newTypeHint: "不选则沿用该键现有的类型。",
  isSecret: "保密",
  isSecretHint: "保存后不再显示，并在日志中打码。",
  problem: translateProblem,
};
