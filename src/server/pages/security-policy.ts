/** The Content-Security-Policy of a page. `widgetOrigins` are those of hosted captchas that it may load. */
export function securityPolicy(widgetOrigins: string[]): string {
  const sources = ["'self'", ...widgetOrigins].join(' ');
  return [
    "default-src 'none'",
    `script-src ${sources}`,
    `style-src ${sources}`,
    `connect-src ${sources}`,
    // Shops host their products' pictures, and a captcha is a data URL.
    "img-src 'self' data: https:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    // With Trusted Types no string can become markup, but the providers' scripts are not written for them.
    widgetOrigins.length > 0 ? `frame-src ${widgetOrigins.join(' ')}` : "require-trusted-types-for 'script'",
  ].join('; ');
}
