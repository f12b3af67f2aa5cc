export const en = {
  filter: "Filter",
  noLogs: "Nothing logged yet",
  noLogsHint: "What a plugin prints appears here at once.",
};

/** @type {typeof en} */
export const zh = {
  filter: "筛选",
  noLogs: "还没有日志",
  noLogsHint: "插件输出的内容会实时显示在这里。",
};
