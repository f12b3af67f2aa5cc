export const en = {
  loginTitle: "hmapdev console",
  loginHint: "Open the link that hmapdev printed in your terminal, or enter the management token.",
  token: "Management token",
  tokenHint: "It is manage_token in the home's secrets.json.",
  logIn: "Log in",
  logOut: "Log out",
  wrongToken: "That is not the token.",
  linkUsed: "This link has been used, or has expired. Under hmapdev dev, type web for a new one.",
};

/** @type {typeof en} */
export const zh = {
  loginTitle: "hmapdev 控制台",
  loginHint: "请打开 hmapdev 在终端里打印的链接，或输入管理令牌。",
  token: "管理令牌",
  tokenHint: "即 home 目录下 secrets.json 中的 manage_token。",
  logIn: "登录",
  logOut: "退出登录",
  wrongToken: "令牌不正确。",
  linkUsed: "此链接已被使用或已过期。在 hmapdev dev 中输入 web 可获得新链接。",
};
