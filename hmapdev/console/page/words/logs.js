export const en = {
  searchLogs: "Search the logs",
  level: "Level",
  levels: {
    debug: "All levels",
    info: "Info and above",
    warning: "Warnings and errors",
    error: "Errors",
  },
  logSource: "Source",
  allSources: "All sources",
  runtimeOnly: "The runtime",
  earlierEntries: "Show earlier entries",
  latestEntries: "Go to the latest",
  noEntries: "No entry matches",
  noLogs: "Nothing logged yet",
  noLogsHint: "What a plugin prints appears here at once.",
};

/** @type {typeof en} */
export const zh = {
  searchLogs: "搜索日志",
  level: "级别",
  levels: { debug: "所有级别", info: "信息及以上", warning: "警告和错误", error: "仅错误" },
  logSource: "来源",
  allSources: "所有来源",
  runtimeOnly: "运行时",
  earlierEntries: "查看更早的日志",
  latestEntries: "回到最新",
  noEntries: "没有匹配的日志",
  noLogs: "还没有日志",
  noLogsHint: "插件输出的内容会实时显示在这里。",
};
