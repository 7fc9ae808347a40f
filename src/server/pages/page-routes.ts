import { readdirSync, readFileSync } from 'node:fs';
import { basename, extname, join } from 'node:path';
import type { Config } from '../../infra/config.js';
import { packageFile } from '../../infra/package-files.js';
import { type Route, sendPrivate } from '../http/http-io.js';
import { securityPolicy } from './security-policy.js';
import { staticFile } from './static-file.js';

const BUILT = packageFile('dist/web');
const SETTINGS_SLOT = /(?<=<meta name="flashgate-settings" content=")/;
const ASSET_TYPES: Record<string, string> = {
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
  '.png': 'image/png',
};

const widgetOriginsOf = (config: Config): string[] => [
  ...(config.FLASHGATE_TURNSTILE_SITE_KEY ? ['https://challenges.cloudflare.com'] : []),
  ...(config.FLASHGATE_HCAPTCHA_SITE_KEY ? ['https://hcaptcha.com', 'https://*.hcaptcha.com'] : []),
];

/** Links come from the configuration and never from the page's URL, so an attacker cannot redirect them. */
const settingsOf = (config: Config): string =>
  encodeURIComponent(
    JSON.stringify({
      shopName: config.FLASHGATE_SHOP_NAME,
      signInUrl: config.FLASHGATE_SIGN_IN_URL,
      checkoutUrl: config.FLASHGATE_CHECKOUT_URL,
    }),
  );

function routesOfPage(file: string, config: Config): [string, Route][] {
  const name = basename(file, '.html');
  const isBuyers = name === 'buyer';
  const html = readFileSync(join(BUILT, file), 'utf8').replace(SETTINGS_SLOT, settingsOf(config));
  const route = staticFile(Buffer.from(html), {
    'content-type': 'text/html; charset=utf-8',
    'cache-control': 'public, max-age=10, stale-if-error=3600',
    'content-security-policy': securityPolicy(isBuyers ? widgetOriginsOf(config) : []),
    'cross-origin-opener-policy': 'same-origin',
    'referrer-policy': 'strict-origin',
  });
  if (isBuyers) return [['/', route]];
  // The page uses relative URLs for its assets, which would break with a trailing slash. So that path redirects.
  const dropSlash: Route = async (_request, response, search) =>
    sendPrivate(response, 308, 'text/plain', '', ['location', `../${name}${search}`]);
  return [
    [`/${name}`, route],
    [`/${name}/`, dropSlash],
  ];
}

function assetRoute(file: string): [string, Route] {
  const route = staticFile(readFileSync(join(BUILT, 'assets', file)), {
    'content-type': ASSET_TYPES[extname(file)] ?? 'application/octet-stream',
    'cache-control': 'public, max-age=31536000, immutable',
  });
  return [`/assets/${file}`, route];
}

/** The buyer's page at `/`, every other page of web/ at `/NAME`, and their assets. */
export function pageRoutes(config: Config): Record<string, Route> {
  const pages = readdirSync(BUILT).filter((file) => file.endsWith('.html'));
  return Object.fromEntries([
    ...pages.flatMap((file) => routesOfPage(file, config)),
    ...readdirSync(join(BUILT, 'assets')).map(assetRoute),
  ]);
}
