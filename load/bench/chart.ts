const [LEFT, PER_TIME, ROW, TOP] = [310, 56, 30, 40];
const MOST = 7;

export interface Bar {
  label: string;
  lead: number;
  target: number;
}

/** An SVG of Flashgate's lead in each workload, against its target. */
export function chartOf(bars: Bar[]): string {
  const [width, bottom] = [LEFT + PER_TIME * MOST + 60, TOP + ROW * bars.length];
  const x = (times: number): number => Math.round(LEFT + PER_TIME * Math.min(times, MOST));
  const rows = bars.map(({ label, lead, target }, index) => {
    const y = TOP + ROW * index;
    return `<text x="${LEFT - 10}" y="${y + 19}" text-anchor="end">${label}</text>
<rect x="${LEFT}" y="${y + 5}" width="${x(lead) - LEFT}" height="20" fill="${lead >= target ? '#2a7f62' : '#d9932e'}"/>
<path d="M${x(target)} ${y + 2}v26" stroke="#222" stroke-width="2"/>
<text x="${Math.max(x(lead), x(target), x(1)) + 8}" y="${y + 19}">${lead.toFixed(2)}×</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 ${width} ${bottom + 28}" font-family="sans-serif" font-size="13" fill="#222">
<title>Flashgate's lead over its peers</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="24" font-weight="bold">How many times better Flashgate does. The black mark is the target.</text>
${rows.join('\n')}
<path d="M${x(1)} ${TOP}V${bottom + 4}" stroke="#888" stroke-dasharray="3"/>
<text x="${x(1)}" y="${bottom + 18}" text-anchor="middle">the peer</text>
</svg>
`;
}
