import type { ComponentChildren, JSX } from 'preact';
import type { Pages } from '../use-query.js';
import { Loaded } from './page.js';

interface Layout<Row> {
  /** Each column's header, and its cell for a row. */
  columns: Record<string, (row: Row) => ComponentChildren>;
  /** The headers of the columns that hold figures. */
  figures?: string[];
  actions?(row: Row): ComponentChildren;
  keyOf(row: Row): string | number;
  /** Shown in place of a table with no rows. */
  empty?: string;
}

export function Table<Row>({
  rows,
  columns,
  figures,
  actions,
  keyOf,
  empty,
}: Layout<Row> & { rows: Row[] }): JSX.Element {
  if (rows.length === 0) return <p class="empty">{empty}</p>;
  const classOf = (header: string): string | undefined => (figures?.includes(header) ? 'figure' : undefined);
  return (
    <table>
      <thead>
        <tr>
          {Object.keys(columns).map((header) => (
            <th key={header} class={classOf(header)}>
              {header}
            </th>
          ))}
          {actions && <th class="figure">Actions</th>}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)}>
            {Object.entries(columns).map(([header, cell]) => (
              <td key={header} class={classOf(header)} data-header={header}>
                <div>{cell(row)}</div>
              </td>
            ))}
            {actions && (
              <td>
                <div class="actions">{actions(row)}</div>
              </td>
            )}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export const PagedTable = <Row,>({ pages, ...layout }: Layout<Row> & { pages: Pages<Row> }): JSX.Element => (
  <>
    <Loaded query={pages}>{({ nodes }) => <Table rows={nodes} {...layout} />}</Loaded>
    {(pages.newer || pages.older) && (
      <div class="actions">
        <button type="button" disabled={!pages.newer} onClick={pages.newer}>
          Newer
        </button>
        <button type="button" disabled={!pages.older} onClick={pages.older}>
          Older
        </button>
      </div>
    )}
  </>
);
