#include "base/student.h"

#include <math.h>

/* P(|T| < t), where tan θ = t / √ν: Abramowitz and Stegun, 26.7.3 and 26.7.4. */
static double central_mass(double theta, int nu) {
    double sum = 0, term = nu % 2 ? cos(theta) : 1;
    for (int power = nu % 2; power <= nu - 2; power += 2) {
        sum += term;
        term *= cos(theta) * cos(theta) * (power + 1) / (power + 2);
    }
    return nu % 2 ? (theta + sin(theta) * sum) / M_PI_2 : sin(theta) * sum;
}

double student_t_95(int degrees_of_freedom) {
    double low = 0, high = M_PI_2;
    for (int halvings = 0; halvings < 56; halvings++) {
        double theta = (low + high) / 2;
        *(central_mass(theta, degrees_of_freedom) < 0.95 ? &low : &high) = theta;
    }
    return sqrt(degrees_of_freedom) * tan(low);
}
