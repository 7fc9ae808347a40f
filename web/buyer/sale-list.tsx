import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { backOffMs, runPublic, sleep } from '../../src/client/api.js';
import { LIST_SALES, type SaleSummary } from '../../src/client/documents.js';
import { useTitle } from './hooks.js';
import { useLanguage } from './language.js';
import { apiUrl, withQuery } from './settings.js';
import { Message } from './shell.js';

const linkTo = (sale: SaleSummary): string => withQuery(location.href, { sale: sale.id });

async function currentSales(onFailure: () => void): Promise<SaleSummary[]> {
  for (let tries = 3; ; tries++) {
    const data = await runPublic(apiUrl, LIST_SALES, {}).catch(onFailure);
    if (data)
      return data.sales.nodes
        .filter(({ phase }) => phase !== 'ENDED')
        .sort((a, b) => Date.parse(a.startsAt) - Date.parse(b.startsAt));
    await sleep(backOffMs(tries));
  }
}

/** Shown when the URL names no sale. If there is only one sale, it opens that one. */
export function SaleList(): VNode {
  const { words } = useLanguage();
  const [sales, setSales] = useState<SaleSummary[]>();
  const [isOffline, setOffline] = useState(false);
  useEffect(() => {
    currentSales(() => setOffline(true)).then((found) =>
      found.length === 1 ? location.replace(linkTo(found[0] as SaleSummary)) : setSales(found),
    );
  }, []);

  if (!sales) return <Message title={words.loading} text={isOffline ? words.offline : undefined} />;
  return sales.length > 0 ? (
    <Choices sales={sales} />
  ) : (
    <Message title={words.noSales} text={words.comeBack} />
  );
}

function Choices({ sales }: { sales: SaleSummary[] }): VNode {
  const { words, time } = useLanguage();
  useTitle(words.allSales);
  return (
    <div class="sale-list">
      <h1>{words.allSales}</h1>
      {sales.map((sale) => (
        <a key={sale.id} class="card" href={linkTo(sale)}>
          <strong>{sale.title}</strong>
          <span class="quiet">
            {sale.phase === 'SCHEDULED' ? words.starts(time(sale.startsAt)) : words.ends(time(sale.endsAt))}
          </span>
        </a>
      ))}
    </div>
  );
}
