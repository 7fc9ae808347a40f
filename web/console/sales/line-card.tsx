import type { JSX } from 'preact';
import { count } from '../format.js';
import { Card, Facts, Loaded } from '../parts/page.js';
import { useQuery } from '../use-query.js';

const LINE_COUNTS = 'query ($id: ID!) { lineCounts(saleId: $id) { waiting granted used missed left } }';

type LineCounts = Record<'waiting' | 'granted' | 'used' | 'missed' | 'left', number>;

export const LineCard = ({ id }: { id: string }): JSX.Element => (
  <Card title="The line">
    <Loaded query={useQuery<LineCounts>(LINE_COUNTS, { id }, 2000)}>
      {({ waiting, granted, used, missed, left }) => (
        <Facts
          facts={{
            Waiting: count(waiting),
            'Having their turn': count(granted),
            Ordered: count(used),
            'Missed their turn': count(missed),
            'Left the line': count(left),
          }}
        />
      )}
    </Loaded>
  </Card>
);
