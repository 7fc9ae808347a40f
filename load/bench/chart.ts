import type { Verdict } from './report.js';

const [LEFT, TO_TARGET, ROW, TOP, RIGHT] = [350, 160, 26, 40, 170];
const HIGHEST_SCORE = 2;

/** An SVG with a bar for each target. A bar that reaches the line meets its target. */
export function chartOf(verdicts: Verdict[]): string {
  const x = (score: number): number => Math.round(LEFT + TO_TARGET * Math.min(score, HIGHEST_SCORE));
  const [width, bottom] = [x(HIGHEST_SCORE) + RIGHT, TOP + ROW * verdicts.length];
  const rows = verdicts.map(({ label, measured, wanted, score }, index) => {
    const y = TOP + ROW * index;
    return `<text x="${LEFT - 10}" y="${y + 17}" text-anchor="end">${label}</text>
<rect x="${LEFT}" y="${y + 4}" width="${x(score) - LEFT}" height="18" fill="${score >= 1 ? '#2a7f62' : '#d9932e'}"/>
<text x="${Math.max(x(score), x(1)) + 8}" y="${y + 17}">${measured} <tspan fill="#666">(${wanted})</tspan></text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 ${width} ${bottom + 28}" font-family="sans-serif" font-size="13" fill="#222">
<title>Flashgate's results against its targets</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="24" font-weight="bold">Each result against its target. A longer bar is better.</text>
${rows.join('\n')}
<path d="M${x(1)} ${TOP}V${bottom + 4}" stroke="#222" stroke-width="2"/>
<text x="${x(1)}" y="${bottom + 18}" text-anchor="middle">the target</text>
</svg>
`;
}
