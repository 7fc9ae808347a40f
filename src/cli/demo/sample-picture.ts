import type { Route } from '../../server/http/http-io.js';
import { staticFile } from '../../server/pages/static-file.js';

const SHOE = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 800">
<linearGradient id="sky" x2="1" y2="1"><stop stop-color="#ffe9d6"/><stop offset="1" stop-color="#ffc9b8"/></linearGradient>
<linearGradient id="knit" x2="1"><stop stop-color="#1b2550"/><stop offset="1" stop-color="#35479a"/></linearGradient>
<rect width="800" height="800" fill="url(#sky)"/>
<circle cx="430" cy="385" r="250" fill="#fff" opacity=".4"/>
<ellipse cx="410" cy="578" rx="270" ry="15" fill="#8a3b22" opacity=".18"/>
<g transform="rotate(-7 400 420)" stroke-linecap="round" stroke-linejoin="round">
<path d="M150 286q70 10 170-30l10 90H160z" fill="#10163a"/>
<path d="M296 300l20-58q24-18 48 4l26 60z" fill="#f2542d"/>
<path d="M116 456c-8-60 16-104 14-172q14-20 34-4c34 52 104 66 142 14q16-22 44-16c62 52 130 92 216 116 70 16 124 30 134 72l-300 40z" fill="url(#knit)"/>
<path d="M116 456c-6-40 4-74 10-108 50 14 84 56 92 122z" fill="#f2542d"/>
<path d="M590 400c58 12 102 28 110 66l-124 16q-12-50 14-82z" fill="#5266c4"/>
<path d="M236 384l226 40a19 19 0 1 1-6 36l-204-14 130-10-138-24 116 4z" fill="#ffc24b"/>
<path d="M366 290l-26 34m58-10l-26 34m59-13l-25 33m59-15l-23 32m58-16l-20 29" stroke="#fff" stroke-width="10"/>
<path d="M106 506q10 36 60 38h330c100 0 176-14 214-58z" fill="#1b2550"/>
<path d="M112 446c110 10 220 34 360 36 90 0 170-10 228-26q22 14 10 36c-50 30-130 38-214 38H160q-60 0-60-36z" fill="#fff"/>
<path d="M134 492c70 2 130 10 196 14" fill="none" stroke="#f2542d" stroke-width="8"/>
</g></svg>`;

export const samplePicture: Route = staticFile(Buffer.from(SHOE), {
  'content-type': 'image/svg+xml',
  'cache-control': 'no-cache',
});
