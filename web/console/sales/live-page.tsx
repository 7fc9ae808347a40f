import type { JSX } from 'preact';
import { duration, time } from '../format.js';
import { Badge, Loaded, Page } from '../parts/page.js';
import { linkTo } from '../route.js';
import { useLoad } from '../use-query.js';
import { EntranceCard } from './entrance-card.js';
import { ItemsCard } from './items-card.js';
import { LineCard } from './line-card.js';
import { LiveCharts } from './live-charts.js';
import { SaleControls } from './sale-controls.js';
import { type Watched, watchSale } from './watch-sale.js';

function timing({ sale: { phase, startsAt, endsAt }, now: { atMs } }: Watched): string {
  if (phase === 'DRAFT') return `Planned for ${time(startsAt)}`;
  if (phase === 'ENDED') return time(endsAt);
  const [verb, at] = Date.parse(startsAt) > atMs ? ['Opens', startsAt] : ['Ends', endsAt];
  return `${verb} in ${duration(Date.parse(at) - atMs)}, at ${time(at)}`;
}

export function LivePage({ id }: { id: string }): JSX.Element {
  const live = useLoad(id, () => watchSale(id), 1000);
  const { data, reload } = live;
  return (
    <Page
      title={data?.sale.title ?? 'Sale'}
      about={
        data && (
          <>
            <Badge code={data.sale.phase} /> {timing(data)}
          </>
        )
      }
      actions={data && <SaleControls sale={data.sale} refresh={reload} />}
    >
      <Loaded query={live}>
        {(watched) => (
          <>
            <nav class="links" aria-label="This sale">
              <a href={linkTo('orders', { sale: id })}>Its orders</a>
              <a href={linkTo('clusters', { id })}>Flagged clusters</a>
              <a href={linkTo('audit', { id })}>Its audit</a>
              {watched.sale.phase !== 'DRAFT' && (
                <a href={`./?sale=${watched.sale.id}`} target="_blank" rel="noopener">
                  Buyer's page
                </a>
              )}
              <span class="code quiet">{id}</span>
            </nav>
            {watched.sale.admission === 'FAIR_LINE' && <LineCard id={id} />}
            <LiveCharts {...watched} />
            <ItemsCard sale={watched.sale} refresh={reload} />
            <EntranceCard />
          </>
        )}
      </Loaded>
    </Page>
  );
}
