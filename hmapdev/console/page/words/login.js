export const en = {
  loginTitle: "hmapdev console",
  loginHint: "Open the link that hmapdev printed in your terminal, or enter the management token.",
  token: "Management token",
  tokenHint: "It is manage_token in the home's secrets.json.",
  logIn: "Log in",
  logOut: "Log out",
  noToken:
    "This home has no management token, so only a new link logs you in. Restart hmapdev for one, or add a manage_token to the home's secrets.json and reload this page.",
  notEnded:
    "This browser is logged out, but the runtime could not end the session. A copy of it works until manage_token is changed.",
  wrongToken: "That is not the token.",
  linkUsed: "This link has been used, or has expired. Under hmapdev dev, type web for a new one.",
};

/** @type {typeof en} */
export const zh = {
  loginTitle: "hmapdev 控制台",
  loginHint: "请打开 hmapdev 在终端里打印的链接，或输入管理令牌。",
  token: "管理令牌",
  tokenHint: "即运行目录（home）下 secrets.json 中的 manage_token。",
  logIn: "登录",
  logOut: "退出登录",
  noToken:
    "此 home 没有管理令牌，只能用新链接登录。重启 hmapdev 可获得新链接；也可以在 secrets.json 中添加 manage_token 后刷新本页。",
  notEnded: "本浏览器已退出，但运行时未能结束该会话。更改 manage_token 之前，它的副本仍然有效。",
  wrongToken: "令牌不正确。",
  linkUsed: "此链接已被使用或已过期。在 hmapdev dev 中输入 web 可获得新链接。",
};
