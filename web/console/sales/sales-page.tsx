import type { JSX } from 'preact';
import { releaseCrowd } from '../demo.js';
import { count, time } from '../format.js';
import { LIST_SALES } from '../generated.js';
import { Badge, Card, Page, Problem } from '../parts/page.js';
import { PagedTable } from '../parts/table.js';
import { goTo, linkTo } from '../route.js';
import { useAction } from '../use-action.js';
import { usePages } from '../use-query.js';
import { totalUnitsOf } from './sale.js';

function CrowdCard(): JSX.Element {
  const { run, isBusy, problem } = useAction();
  const release = (): Promise<void> => run(async () => goTo('sale', { id: await releaseCrowd() }));
  return (
    <Card
      title="See a rush"
      actions={
        <button type="button" class="primary" aria-disabled={isBusy} onClick={release}>
          Release a crowd
        </button>
      }
    >
      <p>
        This opens a new sample sale in a few seconds, and sends in more simulated buyers than it has units.
      </p>
      <Problem text={problem} />
    </Card>
  );
}

export function SalesPage({ isDemo }: { isDemo: boolean }): JSX.Element {
  const sales = usePages(LIST_SALES, {}, 3000);
  return (
    <Page
      title="Sales"
      actions={
        <a class="button primary" href={linkTo('new-sale')}>
          New sale
        </a>
      }
    >
      {isDemo && <CrowdCard />}
      <div class="card">
        <PagedTable
          pages={sales}
          keyOf={({ id }) => id}
          empty="There are no sales yet."
          figures={['Units left']}
          columns={{
            Sale: ({ id, title }) => <a href={linkTo('sale', { id })}>{title}</a>,
            Phase: ({ phase }) => <Badge code={phase} />,
            Starts: ({ startsAt }) => time(startsAt),
            Ends: ({ endsAt }) => time(endsAt),
            'Units left': ({ items }) =>
              `${count(totalUnitsOf(items, 'remaining'))} of ${count(totalUnitsOf(items, 'stock'))}`,
          }}
        />
      </div>
    </Page>
  );
}
